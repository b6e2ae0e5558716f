// Command server serves sentence embeddings over HTTP, running the texts of many requests together.
//
//	go run ./examples/server [-model MODEL] [-listen ADDRESS] [-timeout DURATION] [-truncate] [-profile]
//	curl -d '{"texts": ["A fox.", "A dog."]}' 127.0.0.1:8080/embed
//	curl 127.0.0.1:8080/stats
//
// An interrupt or SIGTERM stops it once the requests in progress are answered.
// It has no authentication, and so listens on loopback unless told otherwise.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"github.com/tenon-ml/tenon/models/bert"
)

type options struct {
	model, listen     string
	timeout           time.Duration
	truncate, profile bool
}

func main() {
	var o options
	flag.StringVar(&o.model, "model", "sentence-transformers/all-MiniLM-L6-v2", "a folder, or a Hugging Face `name`")
	flag.StringVar(&o.listen, "listen", "127.0.0.1:8080", "the `address` to listen on")
	flag.DurationVar(&o.timeout, "timeout", 10*time.Second, "the longest that a request may wait and run")
	flag.BoolVar(&o.truncate, "truncate", false, "cut a text that is too long for the model, instead of refusing it")
	flag.BoolVar(&o.profile, "profile", false, "serve CPU profiles at /debug/pprof/profile")
	flag.Parse()
	if flag.NArg() > 0 || o.timeout <= 0 {
		fmt.Fprintln(os.Stderr, "server takes only flags, with a positive timeout")
		flag.Usage()
		os.Exit(2)
	}
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "server:", err)
		os.Exit(1)
	}
}

func run(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	loading := bert.Options{Progress: os.Stderr}
	if o.truncate {
		loading.LongTexts = bert.Truncate
	}
	model, err := bert.Load(ctx, o.model, loading)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "listening on http://%s\n", listener.Addr())
	return serve(ctx, listener, model.Embed, o)
}

// transferTime is for a client to send its request, and again to take the answer.
const transferTime = 10 * time.Second

// serve answers requests until ctx ends, and returns when it has finished those that had begun.
func serve(ctx context.Context, listener net.Listener, embed embedFunc, o options) error {
	b := newBatcher(embed)
	working, stopWorking := context.WithCancel(context.WithoutCancel(ctx))
	var worker sync.WaitGroup
	defer worker.Wait()
	defer stopWorking()
	// Under labels of the caller's, Tenon adds those of its kernels to a profile.
	worker.Go(func() { pprof.Do(working, pprof.Labels("route", "embed"), b.work) })

	server := &http.Server{
		Handler:     routes(b, o),
		ReadTimeout: transferTime, WriteTimeout: o.timeout + 2*transferTime, IdleTimeout: time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(working, server.WriteTimeout)
	defer cancel()
	return errors.Join(server.Shutdown(grace), server.Close())
}
