"""The `trainer` command. Each command imports what it needs when it runs, so that `--help` is quick."""

from edge.cli.shell import new_app, run_app
from trainer.cli.demo import demo
from trainer.cli.evaluate import evaluate
from trainer.cli.scan import scan
from trainer.cli.simulate import simulate
from trainer.cli.train import export, train

app = new_app(
    "Learn a site and make a bundle for its edge box. Start with: trainer simulate my-site",
    train,
    export,
    evaluate,
    scan,
    simulate,
    demo,
)


def main() -> None:
    run_app(app)
