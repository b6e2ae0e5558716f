package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A Process is a contender's process, as the side that asks sees it.
type Process struct {
	*os.Process
	Version string

	cmd      *exec.Cmd
	requests *json.Encoder
	replies  *json.Decoder
	log      strings.Builder
	ended    bool
}

// ErrLost is the error of a process that has stopped answering. Its Log may say why.
var ErrLost = errors.New("no answer")

// pipePatience bounds the wait for a contender to end, and for its own children to close its pipes.
const pipePatience = time.Second

// Start runs cmd. Its first reply, which Greet waits for, has its version.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{cmd: cmd}
	cmd.Stderr, cmd.WaitDelay = &p.log, pipePatience
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	replies, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p.Process, p.requests, p.replies = cmd.Process, json.NewEncoder(requests), json.NewDecoder(replies)
	return p, nil
}

// Greet waits until the process is ready, and sets Version.
func (p *Process) Greet() error {
	greeting, err := p.receive()
	p.Version = greeting.Version
	return err
}

// Ask sends a request, and waits for its reply.
func (p *Process) Ask(request Request) (Reply, error) {
	if p.ended {
		return Reply{}, errors.New("its process has ended")
	}
	if err := p.requests.Encode(request); err != nil {
		return Reply{}, p.lost(err)
	}
	return p.receive()
}

func (p *Process) receive() (reply Reply, err error) {
	if err := p.replies.Decode(&reply); err != nil {
		return reply, p.lost(err)
	}
	if reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

// lost gives a process that is ending the time to do so, since its status says more than that of a kill.
func (p *Process) lost(cause error) error {
	defer time.AfterFunc(pipePatience, func() { _ = p.Kill() }).Stop()
	p.ended = true
	_ = p.cmd.Wait()
	return fmt.Errorf("%w (%w, %v)", ErrLost, cause, p.cmd.ProcessState)
}

// End kills the process, which holds nothing worth saving and may have gone already.
func (p *Process) End() {
	if !p.ended {
		p.ended = true
		_ = p.Kill()
		_ = p.cmd.Wait()
	}
}

// Log returns the standard error of a process that has ended.
func (p *Process) Log() string { return p.log.String() }

// PeakMemory returns the most bytes that have been resident in a process, mapped files included, or 0 if the system
// does not say. getrusage would count the parent's too.
func PeakMemory(process int) (bytes float64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", process))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscanf(peak, "%f kB", &bytes)
	return bytes * 1024
}
