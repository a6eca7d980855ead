"""Fuzz targets for open hosts: their names, git's requests, and the pages of package sources."""

import gzip

from fuzz.target import Target, pieces, text
from sandbox.sink.upstream import git, hosts, pages

_PAGES = [
    b'<a href="../a-1.0-py3-none-any.whl#sha256=ab">a</a>',
    b'{"dist": {"tarball": "https://a.example/a/-/a-1.tgz"}, "dl": "https://a.example/{crate}"}',
    b"https://mirror.example/os/repodata/repomd.xml\n",
]
_FETCH = b"0032want " + b"a" * 40 + b"\n00000009done\n"


def page(data: bytes) -> None:
    is_gzipped = data.startswith(b"\x1f\x8b")
    for path in ("/simple/a/", "/config.json", "/mirrorlist"):
        pages.is_from_repository(path, data, is_gzipped=is_gzipped)
        finder = pages.LinkFinder(path, is_gzipped=is_gzipped)
        for piece in [*filter(None, pieces(data)), b""]:
            for link in finder.feed(piece):
                hosts.site_of_url(link.url)


TARGETS = {
    "host_map": Target(lambda data: hosts.host_map(text(data)), [b"a.example:81=https://b.example/"], (ValueError,)),
    "git_fetch": Target(
        lambda data: git.is_fetch("POST", "/a/git-upload-pack", data), [_FETCH, gzip.compress(_FETCH, mtime=0)]
    ),
    "package_page": Target(page, [*_PAGES, gzip.compress(_PAGES[0], mtime=0)]),
}
