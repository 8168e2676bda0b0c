"""Finding focus stacks and exposure brackets."""
