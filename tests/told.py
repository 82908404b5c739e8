"""Stand-ins for sendmail and for a chat's command."""

import email
import email.policy
import json
import sys

from tests.support import eventually

_PROGRAM = """#!{python} -S
import json, os, sys, time
me, data = sys.argv[0], sys.stdin.read()
with open(me + ".tries", "a") as tries:
    print(os.getpid(), file=tries)
mood = open(me + ".mood").read()
if mood == "hangs":
    time.sleep(600)
if mood == "fails":
    sys.exit("no relay")
with open(me + ".taken", "a") as taken:
    print(json.dumps([sys.argv[1:], data]), file=taken)
"""


class Receiver:
    def __init__(self, path):
        self.path = path
        path.write_text(_PROGRAM.format(python=sys.executable))
        path.chmod(0o755)
        self.be("well")

    def be(self, mood):
        self.path.with_suffix(".new").write_text(mood)
        self.path.with_suffix(".new").replace(self.path.with_suffix(".mood"))

    def _lines(self, ending):
        file = self.path.with_suffix(ending)
        return file.read_text().split("\n")[:-1] if file.exists() else []

    def tries(self):
        """Their process ids."""
        return list(map(int, self._lines(".tries")))

    def taken(self):
        """The arguments and the input of each."""
        return list(map(json.loads, self._lines(".taken")))

    def mails(self):
        policy = email.policy.default
        return [email.message_from_string(text, policy=policy) for _, text in self.taken()]

    def subjects(self, at_least=0):
        eventually(lambda: len(self.taken()) >= at_least, 90)
        return [mail["Subject"] for mail in self.mails()]

    def bodies(self):
        return "".join(mail.get_content() for mail in self.mails())

    def documents(self, at_least=0):
        eventually(lambda: len(self.taken()) >= at_least, 90)
        return [json.loads(text) for _, text in self.taken()]
