"""Books requests and their answers, lists them with their effects, and tells people of them."""
