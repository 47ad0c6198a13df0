"""Moves a device from one SSI to another. At no moment may both send its forms.

The device learns of its new SSI only from the old one, once that has stopped serving it for good. So the old SSI's
record of the device's stage is the one authority, and a move can be given up or begun again until its last step.

| Stage | Set by | The old SSI |
|---|---|---|
| `here` | | Serves the device |
| `leaving` | The command | Starts none of its jobs or unsafe requests, and waits for those that have left |
| `stopping` | The SSI | Admits it no more, and ends its work |
| `stopped` | The SSI | Writes nothing more for it, so the command can send the parcel |
| `moved` | The command | Tells it where to go, and erases the rest |

On the new SSI a record is `void` until the whole parcel has come. So, afterwards, is any earlier one of the device.
It is then `arrived`, and its jobs wait, since the old SSI may yet give the move up. It is `here` once there is proof of
`moved`: the command says so, or the device dials.
"""
