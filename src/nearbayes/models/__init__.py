"""The models. `protocol` says what each must provide, and `kinds` lists them."""
