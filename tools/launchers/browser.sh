#!/bin/sh
# Opens a browser profile that uses the running artour.
exec "$(dirname "$(readlink -f "$0")")/artour" browser "$@"
