// Finetune teaches a language model the assistant's turns in a file of chats, with LoRA.
//
//	go run ./examples/finetune chats.jsonl
//	tenon chat HuggingFaceTB/SmolLM2-135M-Instruct --adapter adapter
//
// Each line of the file is a chat, as in {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", ...}]}.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/examples/internal/plot"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lora"
)

type options struct {
	chats, model, out string
	quantize          bool
	rank              int
	epochs, batch     int
	rate              float64
}

var defaults = options{
	model: "HuggingFaceTB/SmolLM2-135M-Instruct", out: "adapter", rank: 8, epochs: 3, batch: 4, rate: 1e-3,
}

func main() {
	o := defaults
	flag.StringVar(&o.model, "model", o.model, "a folder, a GGUF file or a `name` on the Hub")
	flag.StringVar(&o.out, "out", o.out, "the new `folder` for the adapter and the plot")
	flag.BoolVar(&o.quantize, "q8", false, "round the model's weights to Q8_0, which takes less memory")
	flag.IntVar(&o.rank, "rank", o.rank, "the rank of the adapter")
	flag.IntVar(&o.epochs, "epochs", o.epochs, "how many times to go through the chats")
	flag.IntVar(&o.batch, "batch", o.batch, "the chats in a step")
	flag.Float64Var(&o.rate, "rate", o.rate, "the highest learning rate")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: finetune [flags] CHATS.jsonl")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	o.chats = flag.Arg(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "finetune:", err)
		os.Exit(1)
	}
}

func (o options) check() error {
	if min(o.rank, o.epochs, o.batch) < 1 || o.rate <= 0 || math.IsNaN(o.rate) {
		return errors.New("-rank, -epochs, -batch and -rate must be positive")
	}
	if files, _ := os.ReadDir(o.out); len(files) > 0 {
		return fmt.Errorf("%s is not empty; remove it, or give another -out", o.out)
	}
	return os.MkdirAll(o.out, 0o777) // now, so that a bad path does not cost the run
}

func run(ctx context.Context, o options, log io.Writer) error {
	chats, err := readChats(o.chats)
	if err != nil {
		return err
	}
	if err := o.check(); err != nil {
		return err
	}
	loading := models.Options{Task: "generate", Progress: os.Stderr}
	if o.quantize {
		loading.Quantize = tenon.Q8_0
	}
	loaded, err := models.Load(ctx, o.model, loading)
	if err != nil {
		return err
	}
	model := loaded.Language
	if model == nil {
		return fmt.Errorf("%s is not a decoder", o.model)
	}
	examples, err := encodeChats(model, chats)
	if err != nil {
		return fmt.Errorf("%s: %w", o.chats, err)
	}
	rng := tenon.NewRNG(1)
	adapter, err := model.NewAdapter(&rng, lora.Config{Rank: o.rank, Alpha: 2 * float64(o.rank)})
	if err != nil {
		return err
	}
	adapter, losses, err := train(ctx, model, adapter, examples, o, log)
	if err != nil {
		return err
	}
	// An interrupted run keeps what it has learnt.
	if err := adapter.Save(context.WithoutCancel(ctx), o.out); err != nil {
		return err
	}
	if err := plot.Losses(filepath.Join(o.out, "loss.png"), losses); err != nil {
		return err
	}
	fmt.Fprintf(log, "Saved the adapter and loss.png. Try: tenon chat %s --adapter %s\n", o.model, o.out)
	return nil
}
