"""These limits bound how much input rlm takes. docs/limits.md says what happens past each."""

MEGABYTE = 2**20
SOURCE_BYTES = 4 * MEGABYTE
# The depth of a syntax tree. Code that walks it takes up to three of Python's thousand frames a level.
SOURCE_LEVELS = 300
PATCH_BYTES = 100 * MEGABYTE
FUNCTIONS_RUN = 500
# How much of one child's output is kept. Only the end is ever read.
OUTPUT_BYTES = 64 * MEGABYTE
