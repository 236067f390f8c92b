"""The checking page, from its address in the terminal until Ctrl-C."""

from surelabel.cli.options import PageFlags
from surelabel.cli.terminal import noting, say
from surelabel.review.open_page import OpenPage
from surelabel.review.queue import Queue
from surelabel.review.results import Writer
from surelabel.tables.guidance import read_guidance


def serve(
    queue: Queue,
    page: PageFlags,
    *,
    encoding: str | None,
    show_label: bool = False,
    remark: str = "",
    results: Writer | None = None,
) -> None:
    with noting():
        guidance = read_guidance(page.guide, queue.classes, queue.data.class_names, encoding) if page.guide else {}
    with OpenPage(
        queue, port=page.port, share=page.share, guidance=guidance, show_label=show_label, write_results=results
    ) as opened:
        say(f"Reviewing at {opened.address}", wrap=False)
        if page.share:
            say(f"For teammates: {opened.shared_address}", wrap=False)
            say(
                "Whoever has that link can read the rows and change answers. The traffic is unencrypted, so share it "
                "only on a network that you trust. If the link doesn't open, try this machine's IP address for its "
                "name.",
                style="yellow",
            )
        say(f"Each answer is saved to {queue.path} at once. Press Ctrl-C to stop.")
        if remark:
            say(remark)
        if page.browser:
            opened.show()
        opened.wait()
