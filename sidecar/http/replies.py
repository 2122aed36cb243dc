"""Replies in the encoding of the request, protobuf or JSON."""

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

_PROTOBUF = "application/x-protobuf"


def error_reply(request: web.Request, status: int, message: str) -> web.Response:
    """OTLP asks for a Status message in the request's own encoding. Its JSON form serves every other path too."""
    reply = encoded_reply(request, Status(message=message), status)
    reply.headers.update({401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(status, {}))
    if request.body_exists:
        # What is left of a refused body may be unreadable, and would spoil the next request.
        reply.force_close()
    return reply


def encoded_reply(request: web.Request, message: Message, status: int) -> web.Response:
    if request.content_type == _PROTOBUF:
        return web.Response(body=message.SerializeToString(), content_type=_PROTOBUF, status=status)
    return web.json_response(MessageToDict(message), status=status)
