"""Views: each measures one aspect of every object of an image, as a few numbers or many."""
