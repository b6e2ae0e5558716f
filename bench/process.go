package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/tenon-ml/tenon/bench/internal/wire"
)

// A contender is a process that runs workloads. It is stopped between requests, since a
// spinning pool of threads would slow the others.
type contender struct {
	*wire.Process
	name string
}

func start(name string, cmd *exec.Cmd, threads int) (*contender, error) {
	cmd.Env = append(cmd.Env, threadSettings(threads)...)
	process, err := wire.Start(cmd)
	if err != nil {
		return nil, err
	}
	c := &contender{process, name}
	return c, c.pause(c.Greet())
}

func (c *contender) ask(request wire.Request) (wire.Reply, error) {
	setRunning(c.Process.Process, true)
	reply, err := c.Ask(request)
	return reply, c.pause(err)
}

// pause follows each reply. If there was none, it adds the reason to err.
func (c *contender) pause(err error) error {
	if errors.Is(err, wire.ErrLost) {
		return fmt.Errorf("%w: %s", err, lastLines(c.Log()))
	}
	setRunning(c.Process.Process, false)
	return err
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}
