package main

var fleet = board{
	name:        "fleet",
	description: "Which configs have their data, and what the others wait for.",
	figures: []figure{
		{"Ready", "Configs whose data is published.", count, `sum(bootstream_configs{state="Ready"})`, neutral},
		{"Waiting", "Configs that wait for their cluster to come up.", count, `sum(bootstream_configs{state="Waiting"})`, neutral},
		{"Failed", "Configs with a fault that someone has to fix.", count, `sum(bootstream_configs{state="Failed"})`, badFrom(1)},
		{"Paused", "Configs that are left alone.", count, `sum(bootstream_configs{state="Paused"})`, neutral},
		{"Unreachable clusters", "Workload clusters that hold up work.", count, `sum(1 - bootstream_workload_cluster_reachable) or 0 * max(bootstream_leader)`, badFrom(1)},
		{"Oldest init lock", "A lock is held until the first control plane node is up.", seconds, `max(bootstream_init_lock_longest_held_seconds)`, badFrom(1800)},
	},
	graphs: []graph{
		{"Configs by state", "New configs have no status yet.", count, []query{{"{{state}}", `sum by (state) (bootstream_configs)`}}},
		{"Why configs are not Ready", "`bootstream status -A` names them.", count, []query{{"{{reason}}", `sum by (reason) (bootstream_configs{reason!=""})`}}},
		{"Longest blocked", "The config that has been blocked longest, for each reason.", seconds, []query{
			{"{{state}} {{reason}}", `max by (state, reason) (bootstream_config_longest_blocked_seconds)`},
		}},
		{"From change to Ready", "Waits for a cluster to come up are not counted.", seconds, percentiles("bootstream_change_to_ready_seconds", "")},
		{"Unreachable clusters, by name", "Empty while all answer.", count, []query{
			{"{{cluster_namespace}}/{{cluster}}", `max by (cluster_namespace, cluster) (1 - bootstream_workload_cluster_reachable) > 0`},
		}},
		{"Init locks", "The age of the oldest lock, and how long those that were released had been held.", seconds, []query{
			{"oldest", `max(bootstream_init_lock_longest_held_seconds)`}, percentile(50, "bootstream_init_lock_hold_seconds", ""),
		}},
		{"Payload size by role", "Clouds limit user data, some to 16 KiB.", size, percentiles("bootstream_payload_size_bytes", "role")},
		{"Payloads rendered", "A pool is rendered again at each rotation.", perSecond, []query{{"{{format}} {{role}}", rate("bootstream_payload_size_bytes_count", "format, role")}}},
	},
}
