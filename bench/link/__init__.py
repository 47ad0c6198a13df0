"""The emulated link: its profiles, the packet logic, and the namespaces that it joins."""
