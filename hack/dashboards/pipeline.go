package main

// ofOurProcesses picks bootstream's share of a metric that every Go program has.
const ofOurProcesses = ` and on (job, instance) bootstream_broker_connected`

var pipeline = board{
	name:        "pipeline",
	description: "How work flows from the watcher through the renderers to the writers.",
	figures: []figure{
		{"Leaders", "Without a leading watcher nothing is done.", count, `sum(bootstream_leader)`, badBelow(1)},
		{"Cut off from NATS", "Services that have no connection to the broker.", count, `sum(1 - bootstream_broker_connected)`, badFrom(1)},
		{"Streams available", "0 while JetStream fails. Work goes on, and leaves no history.", count, `max(bootstream_streams_available)`, badBelow(1)},
		{"Upstream leading", "1 while nothing is written because the kubeadm bootstrap provider runs.", count, `max(bootstream_upstream_leading)`, badFrom(1)},
		{"Lost passes", "In the last ten minutes. Each was repeated.", count, `sum(increase(bootstream_passes_total{result="Lost"}[10m])) or vector(0)`, badFrom(1)},
		{"Oldest waiting pass", "In any of the three queues.", seconds, `max(bootstream_queue_oldest_age_seconds)`, badFrom(20)},
	},
	graphs: []graph{
		{"Queue depth", "A burst waits in the watcher's backlog, so the broker's queues stay short.", count, []query{{"{{queue}}", `sum by (queue) (bootstream_queue_depth)`}}},
		{"Queue age", "How long the oldest pass in each queue has been there.", seconds, []query{{"{{queue}}", `max by (queue) (bootstream_queue_oldest_age_seconds)`}}},
		{"Time per stage", "Render and write each include the wait in their queue.", seconds, percentiles("bootstream_stage_duration_seconds", "stage")},
		{"Passes by result", "Lost reconciles timed out, and were started again.", perSecond, []query{{"{{result}}", rate("bootstream_passes_total", "result")}}},
		{"Passes by action", "What was due.", perSecond, []query{{"{{action}}", rate("bootstream_passes_total", "action")}}},
		{"Redelivered and set aside", "Both are zero in health.", perSecond, []query{
			{"redelivered to {{queue}}", rate("bootstream_redeliveries_total", "queue")}, {"{{reason}}", rate("bootstream_events_set_aside_total", "reason")},
		}},
		{"API requests", `The code is "error" where no answer came.`, perSecond, []query{{"{{server}} {{code}}", rate("bootstream_api_requests_total", "server, code")}}},
		{"API latency", "Until the server began to respond.", seconds, percentiles("bootstream_api_request_duration_seconds", "server")},
		{"CPU", "Cores in use.", count, []query{{"{{component}} {{pod}}", `rate(process_cpu_seconds_total[$__rate_interval])` + ofOurProcesses}}},
		{"Memory", "Only the watcher's grows with the fleet.", size, []query{{"{{component}} {{pod}}", `process_resident_memory_bytes` + ofOurProcesses}}},
	},
}
