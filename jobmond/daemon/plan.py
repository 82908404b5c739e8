"""All that follows from the settings, and that a reload replaces: the pipelines to run."""

from __future__ import annotations

from collections.abc import Sequence

from jobmond import assembly
from jobmond.backend import Backend
from jobmond.config import verdict_settings
from jobmond.config.options import Options
from jobmond.daemon import outputs
from jobmond.errors import ReadError, UsageError
from jobmond.ganglia.targets import Route
from jobmond.notices import Notices
from jobmond.output import Output
from jobmond.pipeline import Pipeline
from jobmond.polling.poller import Collecting
from jobmond.polling.sources.recording import Recording
from jobmond.site import Site
from jobmond.state import StateFolder


class Plan:
    """For the daemon, or else for `--once`. After a reload, `earlier` is the one it replaces."""

    def __init__(
        self,
        options: Options,
        earlier: Plan | None = None,
        is_daemon: bool = True,
        recording: Recording | None = None,
    ) -> None:
        self.site = site = Site(options)
        self.notices = Notices(site.warnings(), [])
        self.state: StateFolder = StateFolder(site.state_folder, earlier.state if earlier else None)
        self._is_daemon = is_daemon
        if options.from_ganglia:
            if not (is_daemon or site.keeps_history):
                cause = "with --from-ganglia, --once only adds to a history"
                raise UsageError(f"{cause}; give --history")
            self.route = Route()
            state = self.state if is_daemon else None  # `--once` may run beside the service
            self.pipelines = assembly.from_ganglia(
                site, self.notices, is_daemon, self._outputs_of, state
            )
        else:
            self.route = assembly.route(site)
            self.pipelines = self._polling(recording)
        self.names = [pipeline.backend.name for pipeline in self.pipelines]

    def means_the_same_as(self, other: Plan) -> bool:
        """Comments, and the places of the settings in their file, make no difference."""

        def meaning(plan: Plan) -> object:
            texts = {key: entry.text for key, entry in plan.site.config.entries.items()}
            return texts, plan.route, plan.names, plan.site.domain

        return self.site.options.live and meaning(self) == meaning(other)

    def _outputs_of(self, backend: Backend) -> Sequence[Output]:
        return outputs.by_backend(outputs.Setup(self.site, [backend], self._is_daemon))[backend]

    def _polling(self, recording: Recording | None) -> list[Pipeline]:
        site = self.site
        sources = assembly.sources(
            site, self.notices, site.keeps_history, with_pings=self._is_daemon
        )
        if self.notices.failures and self._is_daemon:
            raise ReadError(self.notices.failures[0])
        if recording:
            sources = list(map(recording.tap, sources))
        gmond = assembly.gmond_reading(site, sources, self.route)
        backends = [source.backend for source in sources]
        made = outputs.by_backend(outputs.Setup(site, backends, self._is_daemon, self.route, gmond))
        if not any(made.values()):
            cause = "GANGLIA is 0, and no history or PROMETHEUS_FILE is kept of these jobs"
            raise UsageError(f"nothing to do: {cause}")
        if site.options.history_path and not site.options.live:
            warning = "made-up and saved jobs stay out of the history; see jobmond import"
            self.notices.warnings.append(warning)
        has_verdicts = site.config[verdict_settings.IS_ON] or site.options.demo
        ask_nodes = assembly.nodes_asker(site, gmond, is_required=True) if has_verdicts else None
        collecting: Collecting = "background" if self._is_daemon else "wait"
        return [
            assembly.pipeline(site, source, collecting, ask_nodes, made[source.backend], self.state)
            for source in sources
        ]
