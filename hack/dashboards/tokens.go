package main

var tokens = board{
	name:        "tokens",
	description: "Whether the nodes that have yet to join will be let in.",
	figures: []figure{
		{"Nodes' tokens", "Kept valid until the node joins.", count, `sum(bootstream_tokens{owner="node"})`, neutral},
		{"Pools' tokens", "Rotated or extended for as long as the pool exists.", count, `sum(bootstream_tokens{owner="pool"})`, neutral},
		{"At risk", "Tokens that are closer to their expiry than renewal normally lets them come.", count, `sum(bootstream_tokens_at_risk)`, badFrom(1)},
		{"Nearest expiry", "Negative once a token has lapsed.", seconds, `min(bootstream_token_nearest_expiry_seconds)`, badBelow(0)},
	},
	graphs: []graph{
		{"Time to the nearest expiry", "A sawtooth in health. A line that keeps falling means that renewal has stopped.", seconds, []query{
			{"{{owner}}", `min by (owner) (bootstream_token_nearest_expiry_seconds)`},
		}},
		{"Tokens", "Those that are kept valid, and those of them that are at risk.", count, []query{
			{"{{owner}}", `sum by (owner) (bootstream_tokens)`}, {"{{owner}} at risk", `sum by (owner) (bootstream_tokens_at_risk)`},
		}},
		{"Changes to tokens", "A restored token had lapsed.", perSecond, []query{{"{{effect}}", rate(`bootstream_effects_total{effect=~"Token.+"}`, "effect")}}},
		{"Requests to workload clusters", `The code is "error" where no answer came.`, perSecond, []query{
			{"{{method}} {{code}}", rate(`bootstream_api_requests_total{server="workload"}`, "method, code")},
		}},
	},
}
