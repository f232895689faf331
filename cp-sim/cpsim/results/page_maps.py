"""A run's recorded page maps."""

import base64
import zlib
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cpsim.results.page_states import BY_CODE

MOST_FRAMES = 120
MOST_GUESTS = 128
ROW_CELLS = 32
MOST_ROWS_EACH = 8
LOGGED_OFF = "-"


class PageMaps(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    userids: list[Annotated[str, Field(max_length=8)]] = Field(min_length=1, max_length=MOST_GUESTS)
    cells: int = Field(gt=0, le=MOST_ROWS_EACH * ROW_CELLS, multiple_of=ROW_CELLS)
    times_s: list[Annotated[float, Field(ge=0)]] = Field(min_length=1, max_length=MOST_FRAMES)
    # For each time, for each guest, a letter for each cell; compressed, and then in Base64.
    letters: str = Field(repr=False)

    def unpacked(self) -> str:
        expected = len(self.times_s) * len(self.userids) * self.cells
        stream = zlib.decompressobj()
        try:
            letters = stream.decompress(base64.b64decode(self.letters, validate=True), expected + 1)
        except zlib.error as error:
            raise ValueError(f"its letters cannot be unpacked: {error}") from None
        if len(letters) != expected or not stream.eof or stream.unused_data:
            raise ValueError(f"it does not hold {expected} letters")
        if letters.translate(None, "".join([*BY_CODE, LOGGED_OFF]).encode()):
            raise ValueError("it holds a letter that names no state")
        return letters.decode()

    @model_validator(mode="after")
    def _can_be_unpacked(self) -> Self:
        self.unpacked()
        return self
