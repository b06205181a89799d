"""Pictures of shapes at known places, drawn without the product."""

from PIL import Image, ImageDraw

RED, GREEN, BLUE = (220, 20, 20), (20, 200, 20), (30, 30, 230)


def picture(*objects, size=(200, 100), background=(240, 240, 200)):
    """Each object is (shape, colour, left, top, side)."""
    image = Image.new("RGB", size, background)
    pen = ImageDraw.Draw(image)
    for shape, colour, left, top, side in objects:
        right, bottom = left + side - 1, top + side - 1
        if shape == "triangle":
            pen.polygon([((left + right) / 2, top), (right, bottom), (left, bottom)], colour)
        else:
            (pen.rectangle if shape == "square" else pen.ellipse)((left, top, right, bottom), colour)
    return image
