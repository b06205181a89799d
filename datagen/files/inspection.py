"""What must be known of a data set's images before they are divided and stored."""

from collections.abc import Callable, Iterable, Sequence

from datagen.files.copies import near_copies
from datagen.files.digests import Photo
from datagen.files.greys import GreyRange
from datagen.files.images import decode
from datagen.files.survey import Read, Survey, survey
from datagen.storage.folder import Folder


class Inspection:
    """Of the photographs in `parts`, each of which is remembered on its own in `memos`."""

    def __init__(self, parts: Sequence[Sequence[Photo]], read: Read, memos: Folder) -> None:
        photos = [photo for part in parts for photo in part]
        self._survey = Survey.joined([survey(part, read, memos) for part in parts if part])
        self._read = read
        self._rows = {photo.digest: row for row, photo in enumerate(photos)}
        self.originals = near_copies(photos, self._survey, read, memos)
        """For the digest of each image with a near copy, the one that stands for all its copies."""

    def of(self, photos: Iterable[Photo]) -> Survey:
        return self._survey[[self._rows[photo.digest] for photo in photos]]

    def check(self, used: Iterable[Photo], origin_of: Callable[[Photo], object]) -> None:
        """Refuse the first that cannot be read, by what `origin_of` calls it. An image that is not used may be."""
        are_readable = self._survey.are_readable
        for photo in used:
            if not are_readable[self._rows[photo.digest]]:
                decode(self._read(photo), origin_of(photo))

    def grey_range(self, train: Iterable[Photo]) -> GreyRange | None:
        """The scale of deep greys comes from the training images, unless only others have any."""
        return self.of(train).grey_range() or self._survey.grey_range()
