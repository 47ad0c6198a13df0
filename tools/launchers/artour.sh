#!/bin/sh
# The artour command. A link to this file works too.
ARTOUR_LAUNCHER=$(readlink -f "$0")
unset PYTHONHOME PYTHONPATH
export ARTOUR_LAUNCHER PYTHONNOUSERSITE=1
# This Python does not know where Linux keeps the authorities that the machine trusts.
if [ "$(uname)" = Linux ] && [ -z "${SSL_CERT_FILE:-}${SSL_CERT_DIR:-}" ]; then
    for file in /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
        if [ -f "$file" ]; then export SSL_CERT_FILE="$file"; break; fi
    done
fi
exec "${ARTOUR_LAUNCHER%/*}/@BUILD@/bin/python@PYTHON@" -P -m artour "$@"
