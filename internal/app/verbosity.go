package app

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/component-base/logs"
)

// maxVerbosity is the highest level at which client-go does not log request and response bodies, which
// contain Secrets.
const maxVerbosity = 7

func capVerbosity(options *logs.Options) {
	options.Verbosity = min(options.Verbosity, maxVerbosity)
	for i := range options.VModule {
		options.VModule[i].Verbosity = min(options.VModule[i].Verbosity, maxVerbosity)
	}
}

// setVerbosity serves the diagnostics endpoint that changes the level at run time.
func setVerbosity(value string) (string, error) {
	level, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil {
		return "", fmt.Errorf("the log level must be a number: %w", err)
	}
	return logs.GlogSetter(strconv.Itoa(min(level, maxVerbosity)))
}
