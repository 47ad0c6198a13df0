"""Hands each stream that a device opens to the part that serves its first message."""

from dataclasses import replace

from ssi.erasing import serve_erase
from ssi.errand_results import serve_errand
from ssi.live import serve_fetch, serve_tunnel
from ssi.mail import Mailer, serve_job
from ssi.services import Services
from ssi.session import Device, Session
from ssi.views.searches import serve_search
from wire_protocol import messages
from wire_protocol.pace import Pace
from wire_protocol.streams import Stream
from wire_protocol.transfer import answer_recall


def open_session(services: Services, device: Device, pace: Pace) -> Session:
    """Starts a new conversation with the device, and ends its last one."""
    return Session(services, device, replace(pace, worker=device.share), _serve)


async def _serve(session: Session, stream: Stream, opening: messages.Message) -> None:
    match opening:
        case messages.Fetch():
            if not opening.once_id:
                await session.device.share.admit()
            await serve_fetch(session, stream, opening)
        case messages.Tunnel():
            await serve_tunnel(session, stream, opening)
        case messages.Errand():
            await serve_errand(session, stream, opening)
        case messages.Withdraw():
            stream.send(messages.Withdrawal(await session.device.errands.withdraw(opening)))
        case messages.Job():
            await serve_job(session.services.scheduler, session.device.id, stream, opening)
        case messages.Collect():
            await Mailer(session, stream, opening).serve()
        case messages.Call():
            await serve_search(session.services.broker, session.device.id, stream, opening)
        case messages.Erase():
            await serve_erase(session, opening)
        case messages.Recall():
            await answer_recall(stream, opening)
        case _:
            stream.reset()
