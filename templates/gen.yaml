# The input of gen. Edit it, then run `gen render`. `gen schema` describes every key.
version: 1
