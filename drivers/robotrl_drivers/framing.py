"""Frames: a payload and its CRC, COBS-encoded between two zero bytes. Touches no port."""

from binascii import crc_hqx

from cobs.cobs import DecodeError, decode, encode

MAX_PAYLOAD = 250
OVERHEAD = 5  # two zeros, one COBS code and the CRC
_MAX_ENCODED = MAX_PAYLOAD + 3
_CRC_START = 0xFFFF


def frame(payload: bytes) -> bytes:
    return b"\0%b\0" % encode(payload + crc_hqx(payload, _CRC_START).to_bytes(2))


class Deframer:
    """Finds the payloads in a stream of bytes, however it is cut up or damaged."""

    def __init__(self) -> None:
        self.corrupt = 0
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        pieces = (self._unfinished + data).split(b"\0")
        # One byte too many is enough to remember that the frame is too long.
        self._unfinished = pieces.pop()[: _MAX_ENCODED + 1]
        payloads = []
        for piece in pieces:
            if piece:
                try:
                    checked = decode(piece)
                except DecodeError:
                    checked = b""
                if len(checked) > 2 and len(piece) <= _MAX_ENCODED and not crc_hqx(checked, _CRC_START):
                    payloads.append(checked[:-2])
                else:
                    self.corrupt += 1
        return payloads

    def restart(self) -> None:
        """Forgets the frame in progress, because the rest of it was thrown away."""
        self._unfinished = b""
