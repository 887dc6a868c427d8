"""`python -m likelier`, which is also how torchrun and accelerate start it."""

from likelier.cli import main

main()
