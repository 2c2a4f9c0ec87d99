from tests.paper.small_site import small_site

__all__ = ["small_site"]
