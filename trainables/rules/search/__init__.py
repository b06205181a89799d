"""From labelled scenes to the rule that describes their labels in the fewest bits."""
