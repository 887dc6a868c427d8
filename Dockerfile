# A CPU image with the default model inside, so that it starts with no network.
FROM python:3.12-slim

ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 HF_HOME=/home/likelier/huggingface

# The default build of torch brings gigabytes of CUDA libraries.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --index-url "$TORCH_INDEX" "torch>=2.11,<3"

COPY . /tmp/likelier
RUN pip install "/tmp/likelier[media]" && useradd --create-home --uid 10001 likelier

USER 10001
WORKDIR /home/likelier
RUN python -c "import likelier; likelier.load()"

EXPOSE 8000
HEALTHCHECK --start-period=60s --timeout=5s \
    CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')"]

# It refuses to start without LIKELIER_API_KEY or --no-auth.
ENTRYPOINT ["likelier", "serve", "--host", "0.0.0.0"]
