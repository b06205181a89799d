"""The tables in a folder that name its images, and which image each of their rows stands for."""
