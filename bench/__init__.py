"""Measures artour against its baselines, with a real browser across an emulated link.

    Chromium ── CSI ══ TUN ── forwarder ── TUN ══ SSI or Ziproxy ── nginx ── applications
    the laptop's namespace                        the wired namespace

A trial is one workload, done by one contender on one link. It has its own namespaces, processes and
browser profile, so nothing carries over from another. Bytes are whole IP packets, both ways, read once
the link has gone quiet. Times run from the start of a navigation to its load event.

Where the set-up differs from real life it favours the browser alone: it makes no DNS queries, its
certificate chain is one small EC leaf, and its connections stay open from one visit to the next.
artour's link is connected before the clock starts, as it is in use; those bytes are reported apart.
"""
