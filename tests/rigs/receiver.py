"""Takes the notifications that real Apprise sends to a json:// URL."""

import json

from tests.rigs.loopback import Loopback


class Receiver(Loopback):
    def __init__(self):
        super().__init__(self.take)
        self.url = f"json://127.0.0.1:{self.port}/private-topic"
        self.heard, self.types, self.refusals = [], [], 0

    def take(self, request):
        if self.refusals:
            self.refusals -= 1
            request.send({}, 503)
        else:
            message = json.loads(request.body)
            self.heard.append((message["title"], message["message"]))
            self.types.append(message["type"])
            request.send({})
