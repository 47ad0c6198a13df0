"""Where a page names a file, which decides whether a browser asks for it and what it says as it does."""

from typing import NamedTuple

from artour_core.hypertext.dom import Element
from artour_core.hypertext.referrers import policy_among, policy_by_any_name


class Mention(NamedTuple):
    """What a document's own markup says about one reference. Its header fields say the rest."""

    referrer: str = ""
    """The stylesheet or module that holds the reference. Empty if the page itself does."""
    referrer_policy: str = ""
    """Empty if that is left to the page's header."""
    policies: str = ""
    """The content security policies of the `<meta>` elements that come before it."""
    tag: str = ""
    """The element whose attribute it is. An image with a choice of sizes counts as a "picture"."""
    nonce: str = ""
    integrity: str = ""
    inline: str = ""
    """For one within inline style or script, the directive that must allow that."""
    earlier: tuple[tuple[str, str], ...] = ()
    """The URLs that redirected to it, in order, each with any referrer policy that its reply named."""
    was_seen: bool = False
    """A browser has been seen to ask for it, so no policy forbids it."""

    def after(self, meta: Element) -> "Mention":
        """What holds for the references that follow this `<meta>`."""
        content = meta.attr("content") or ""
        if (meta.attr("name") or "").lower() == "referrer":
            return self._replace(referrer_policy=policy_by_any_name(content) or self.referrer_policy)
        is_in_head = isinstance(meta.parent, Element) and meta.parent.tag == "head"
        if is_in_head and (meta.attr("http-equiv") or "").lower() == "content-security-policy":
            # Only a header can put a page in a sandbox.
            kept = (each for each in content.split(";") if each.lower().split()[:1] != ["sandbox"])
            return self._replace(policies=f"{self.policies},{';'.join(kept)}")
        return self

    def by(self, element: Element) -> "Mention":
        """For the references in an element's attributes."""
        parent, stated = element.parent, (element.attr("referrerpolicy") or "").lower()
        is_in_picture = isinstance(parent, Element) and parent.tag == "picture"
        has_sizes = element.tag == "img" and (is_in_picture or element.attr("srcset") is not None)
        # Chromium takes the old names on a picture too.
        policy = policy_by_any_name(stated) if element.tag == "img" else policy_among([stated])
        return self._replace(
            referrer_policy=policy or self.referrer_policy,
            tag="picture" if has_sizes else element.tag,
            nonce=element.attr("nonce") or "",
            integrity=element.attr("integrity") or "",
        )

    def within(self, element: Element) -> "Mention":
        """For the references in the text of a `<style>` or a `<script>`."""
        return self.by(element)._replace(inline=f"{element.tag}-src-elem", integrity="")

    def through(self, url: str, referrer_policy: str) -> "Mention":
        """For the references in the stylesheet or module that this one named."""
        return Mention(url, referrer_policy, self.policies, nonce=self.nonce)
