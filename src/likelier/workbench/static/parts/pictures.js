// Images in a state: picked, dropped or pasted, and kept as the protocol's assets.

import { Refusal } from "../api.js";
import { fill, h } from "../dom.js";
import { acceptsDrops, filePicker, iconButton } from "./controls.js";
import { icon } from "./icons.js";

const FORMATS = new Map(["png", "jpeg", "webp"].map((format) => [`image/${format}`, format]));

/** Edits the array `images` in place. `receive(node)` lets images be dropped or pasted there. */
export function pictures(images, problems) {
  const list = h("ul.pictures");
  const draw = () => fill(list, images.map(thumbnail));
  const thumbnail = ({ name, url }, index) => {
    const remove = () => {
      images.splice(index, 1);
      draw();
      picker.control.focus();
    };
    return h(
      "li",
      h("img", { src: url, alt: name }),
      iconButton("close", `Remove ${name}`, remove),
    );
  };
  const take = problems.run(async (files) => {
    images.push(...(await Promise.all(files.map(read))));
    draw();
  });
  const accept = [...FORMATS.keys()].join();
  const attributes = { accept, multiple: true, class: "small" };
  const picker = filePicker([icon("image"), "Add an image"], take, attributes);
  const receive = (node) => {
    node.addEventListener("paste", ({ clipboardData }) => {
      // A copied spreadsheet cell comes as both text and a picture of it.
      const onlyFiles = clipboardData.files.length && !clipboardData.getData("text");
      if (onlyFiles) take([...clipboardData.files]);
    });
    return acceptsDrops(node, take);
  };
  return { list: draw(), picker, receive };
}

async function read(file) {
  const format = FORMATS.get(file.type);
  if (!format) throw new Refusal(`${file.name} is not a PNG, JPEG or WebP image. Convert it.`);
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(new Refusal(`${file.name} could not be read. Add it again.`));
    reader.readAsDataURL(file);
  });
  return { name: file.name, url, asset: { type: "image", format, data_base64: url.split(",")[1] } };
}
