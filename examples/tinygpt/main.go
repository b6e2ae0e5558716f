// Command tinygpt trains a small transformer on the characters of a text file, and writes more like it.
//
//	go run ./examples/tinygpt [-steps N] [-prompt TEXT] [-save MODEL] FILE
//	go run ./examples/tinygpt [-prompt TEXT] -load MODEL
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/checkpoint"
	"github.com/tenon-ml/tenon/internal/base/textfile"
)

type options struct {
	Size
	file, save, load, prompt string
	onnx                     string
	steps, batch, length     int
	rate, temperature        float64
	seed                     uint64
}

func main() {
	var o options
	flag.IntVar(&o.Layers, "layers", 4, "transformer blocks")
	flag.IntVar(&o.Width, "width", 128, "features of each character")
	flag.IntVar(&o.Heads, "heads", 4, "attention heads, which must divide the width")
	flag.IntVar(&o.Context, "context", 64, "characters that the model sees")
	flag.IntVar(&o.steps, "steps", 1000, "training steps")
	flag.IntVar(&o.batch, "batch", 16, "passages in a step")
	flag.Float64Var(&o.rate, "rate", 3e-3, "the highest learning rate")
	flag.Uint64Var(&o.seed, "seed", 1, "the seed of the weights, the batches and the sample")
	flag.StringVar(&o.save, "save", "", "write the trained model to this `file`")
	flag.StringVar(&o.load, "load", "", "sample from the model in this `file`, without training")
	flag.StringVar(&o.onnx, "onnx", "", "export the model to this ONNX `file`")
	flag.StringVar(&o.prompt, "prompt", "", "the `text` to continue")
	flag.IntVar(&o.length, "length", 500, "characters to write")
	flag.Float64Var(&o.temperature, "temperature", 0.8, "0 always picks the likeliest character")
	flag.Parse()
	o.file = flag.Arg(0)
	positive := min(o.Layers, o.Width, o.Heads, o.Context, o.steps, o.batch) > 0 && o.rate > 0 && o.temperature >= 0
	if flag.NArg() > 1 || (o.file == "") == (o.load == "") || !positive {
		const usage = "tinygpt takes flags with positive numbers, and then one text file unless one of them is -load"
		fmt.Fprintln(os.Stderr, usage)
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), o, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "tinygpt:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, out, progress io.Writer) (err error) {
	rngs := tenon.NewRNG(o.seed).Split(2)
	var model Model
	if o.load != "" {
		err = checkpoint.Load(o.load, &model)
	} else {
		model, err = learn(ctx, o, rngs[0], progress)
	}
	if err == nil && o.onnx != "" {
		err = model.export(ctx, o.onnx)
	}
	if err != nil {
		return err
	}
	// The lowest character is usually a tab or a line break, so the sample starts as a line does.
	prompt, err := encode(cmp.Or(o.prompt, string(model.Alphabet[0])), model.Alphabet)
	if err != nil {
		return err
	}
	fmt.Fprint(out, o.prompt)
	defer fmt.Fprintln(out)
	return sample(ctx, out, model, prompt, rngs[1], o)
}

func learn(ctx context.Context, o options, rng tenon.RNG, progress io.Writer) (Model, error) {
	text, err := textfile.ReadText(o.file)
	if err != nil {
		return Model{}, err
	}
	o.Context = min(o.Context, utf8.RuneCountInString(text)-1)
	if o.Context < 1 {
		return Model{}, fmt.Errorf("%s has fewer than two characters to learn from", o.file)
	}
	alphabet := alphabetOf(text)
	if _, err := encode(o.prompt, alphabet); err != nil { // now, rather than after the training
		return Model{}, err
	}
	tokens, _ := encode(text, alphabet)
	model := newModel(&rng, alphabet, o.Size)
	model, err = train(ctx, model, tenon.Wrap(tokens), rng, o, progress)
	if err != nil || o.save == "" {
		return model, err
	}
	return model, checkpoint.Save(ctx, o.save, model)
}
