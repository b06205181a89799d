"""MC²: multimodal concepts, grounded in their names, for a growing set of classes and concepts."""
