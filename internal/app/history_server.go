package app

import (
	"context"
	"fmt"
	"net"
	"path/filepath"

	"github.com/bootstream/bootstream/internal/history/remote"
	"github.com/bootstream/bootstream/internal/model/record"
	"github.com/bootstream/bootstream/services/watcher"
)

// getStateDir defaults to one directory for each cluster and scope, so that their histories stay separate.
func (p *process) getStateDir() string {
	if p.flags.stateDir != "" {
		return p.flags.stateDir
	}
	scope := fmt.Sprint(p.config.Host, " ", p.flags.watcher.Namespace, " ", p.flags.watcher.WatchFilter)
	return filepath.Join(remote.StateHome(), record.Digest([]byte(scope))[:12])
}

// addHistory serves history at --history-address. If that flag is empty, `bootstream run` uses a Unix socket.
func (p *process) addHistory(ctx context.Context, history *watcher.History) error {
	switch address := p.flags.historyAddress; {
	case address != "" && address != "0":
		listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("--history-address: %w", err)
		}
		p.tasks = append(p.tasks, func(ctx context.Context) error { return history.ServeNetwork(ctx, listener) })
	case p.services.has(embeddedBroker):
		socket := filepath.Join(p.getStateDir(), remote.SocketName(p.config.Host))
		p.addPipelineTask(func(ctx context.Context) error { return history.ServeSocket(ctx, socket) })
	}
	return nil
}
