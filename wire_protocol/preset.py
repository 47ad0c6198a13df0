"""The text that every header context starts with. Changing a byte of it needs a new protocol version."""

import msgspec

_RARE = """
Content-Security-Policy|default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' https://; \
style-src 'self'; img-src 'self' data: blob:; font-src; connect-src; object-src 'none'; frame-ancestors; base-uri
Permissions-Policy|camera=(), geolocation=(), microphone=()
Content-Disposition|attachment; filename="
Access-Control-Allow-Origin|*|Access-Control-Allow-Credentials|true|Access-Control-Expose-Headers
Cross-Origin-Opener-Policy|same-origin|Cross-Origin-Resource-Policy|cross-origin|Timing-Allow-Origin
Referrer-Policy|strict-origin-when-cross-origin|X-XSS-Protection|1; mode=block|X-Powered-By|PHP/
Strict-Transport-Security|max-age=31536000; includeSubDomains; preload
X-Frame-Options|SAMEORIGIN|DENY|X-Content-Type-Options|nosniff|Content-Language|en|Link|Location|Set-Cookie
Server|cloudflare|CF-RAY|CF-Cache-Status|DYNAMIC|Apache|AmazonS3|Via|1.1 varnish|X-Cache|HIT|MISS|X-Served-By|Age
X-Request-Id|Alt-Svc|h3=":443"; ma=86400|Pragma|no-cache|Content-Range|bytes 0-|Range|bytes=0-
Cache-Control|private, no-cache, no-store, must-revalidate, max-age=0|public, max-age=31536000, immutable, s-maxage=
Expires|Thu, 01 Jan 1970 00:00:00 GMT|Mon, Tue, Wed, Fri, Sat, Sun, Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec 202
application/json|application/javascript|text/javascript|text/css|text/plain|font/woff2|application/octet-stream
image/jpeg|image/png|image/gif|image/x-icon|/favicon.ico|/static/|/assets/|/images/|/index.html|.min.js|.min.css
POST|content-type|application/x-www-form-urlencoded|multipart/form-data; boundary=----WebKitFormBoundary
content-length|origin|authorization|x-requested-with|XMLHttpRequest|If-None-Match|If-Modified-Since
Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/
Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/|"Windows"|"macOS"|"Google Chrome";v="
User-Agent|Accept|Accept-Language|Referer|Cookie|Upgrade-Insecure-Requests|1|Accept-Encoding|gzip, deflate
text/css,*/*;q=0.1|image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8|lean|tiny
sec-fetch-site|same-origin|sec-fetch-mode|no-cors|sec-fetch-dest|image|script|style|empty|cross-site|same-site
"""
_COMMON = """
Server|nginx|Date|GMT|Content-Type|text/html; charset=utf-8|Content-Length|Last-Modified|ETag|W/"
Vary|Accept-Encoding|Cache-Control|max-age=3600|Accept-Ranges|bytes
GET|https://www.|.com/|.org/|http://|original|cache-control|max-age=0|referer|cookie
sec-ch-ua|"Chromium";v="15", "Not A Brand";v="|sec-ch-ua-mobile|?0|sec-ch-ua-platform|"Linux"
upgrade-insecure-requests|1|user-agent
Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/150.0.0.0 Safari/537.36|accept
text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,\
application/signed-exchange;v=b3;q=0.7
sec-fetch-site|none|sec-fetch-mode|navigate|sec-fetch-user|?1|sec-fetch-dest|document
accept-encoding|gzip, deflate, br, zstd|accept-language|en-US,en;q=0.9|priority|u=0, i
"""

PRESET = b"".join(
    msgspec.msgpack.encode(word)
    for line in (_RARE + _COMMON).splitlines()
    if line
    for word in line.split("|")
)
