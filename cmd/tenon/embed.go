package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/atomicfile"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/npy"
)

var longTexts = map[string]bert.LongTexts{"refuse": bert.Refuse, "truncate": bert.Truncate, "average": bert.Average}

func embedCommand() *cobra.Command {
	var out, long string
	cmd := &cobra.Command{
		Use:   "embed MODEL [TEXT...]",
		Short: "Turn texts into vectors",
		Long: "Print one JSON array a line for each TEXT or, with none, for each line of standard input.\n" +
			"MODEL is a BERT model: a folder, or a name on the Hugging Face Hub. " +
			"Put -- before a TEXT that starts with a dash.",
		Example: "  tenon embed sentence-transformers/all-MiniLM-L6-v2 \"A fox.\" \"A dog.\"\n" +
			"  tenon embed ./model --out vectors.npy < lines.txt",
		Args: func(cmd *cobra.Command, args []string) error {
			_, known := longTexts[long]
			switch {
			case len(args) == 0:
				return errors.New("embed needs a MODEL")
			case out == "" && cmd.Flags().Changed("out"):
				return errors.New("--out needs a file name")
			case !known:
				return fmt.Errorf("--long-texts takes refuse, truncate or average, not %q", long)
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return embed(cmd, args[0], args[1:], out, longTexts[long])
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "write the vectors to `F.npy` instead, as one float32 matrix")
	cmd.Flags().StringVar(&long, "long-texts", "refuse",
		"`WHAT` to do with a text that is too long for the model: refuse, truncate, or average its windows")
	return cmd
}

func embed(cmd *cobra.Command, name string, texts []string, out string, long bert.LongTexts) error {
	if out != "" {
		if err := cmp.Or(checkNotStdin(out, cmd.InOrStdin()), checkNotAnInput(out, modelFiles(name))); err != nil {
			return err
		}
	}
	options, err := deviceOptions(cmd)
	if err != nil {
		return err
	}
	ctx, progress := cmd.Context(), progressWriter(cmd)
	model, err := bert.Load(ctx, name, bert.Options{LongTexts: long, Progress: progress, Compile: options})
	if err != nil {
		return err
	}
	job := embedding{model: model, unit: "text", groups: func(yield func([]string, error) bool) { yield(texts, nil) }}
	if len(texts) == 0 {
		job.unit, job.groups = "line", lineGroups(ctx, cmd.InOrStdin())
		switch {
		case progress == nil:
		case isTerminal(cmd.InOrStdin()):
			fmt.Fprintln(progress, "Type one text a line.")
		case out != "" || !isTerminal(cmd.OutOrStdout()):
			job.progress = progress
		}
	}
	if out == "" {
		return job.print(ctx, cmd.OutOrStdout())
	}
	// Creating the file first finds a bad path before the work is done.
	return atomicfile.Write(out, func(w io.Writer) error { return job.save(ctx, w, out) })
}

// embedding is one run of the subcommand.
type embedding struct {
	model    *bert.Model
	groups   iter.Seq2[[]string, error]
	unit     string    // what messages call a text
	progress io.Writer // nil for none
}

// each gives use the vectors of each group of texts, in order.
func (e embedding) each(ctx context.Context, use func([][]float32) error) error {
	done := 0
	if e.progress != nil {
		defer fmt.Fprintln(e.progress)
	}
	for texts, err := range e.groups {
		if err != nil {
			return err
		}
		vectors, refusal := e.embedGroup(ctx, texts, done)
		if err := cmp.Or(use(vectors), refusal); err != nil {
			return err
		}
		done += len(texts)
		if e.progress != nil {
			fmt.Fprintf(e.progress, "\rlines embedded: %d", done)
		}
	}
	return nil
}

// embedGroup embeds texts that follow so many others. If it refuses one, it still returns the vectors before it.
func (e embedding) embedGroup(ctx context.Context, texts []string, before int) ([][]float32, error) {
	var refusal error
	if i := slices.IndexFunc(texts, func(text string) bool { return !utf8.ValidString(text) }); i >= 0 {
		refusal = fmt.Errorf("%s %d is not UTF-8; convert it, as with iconv -f cp1252 -t utf-8", e.unit, before+i+1)
		texts = texts[:i]
	}
	vectors, err := e.model.Embed(ctx, texts)
	if long, ok := errors.AsType[*bert.TooLongError](err); ok {
		const advice = "use --long-texts truncate or average"
		refusal = fmt.Errorf("%s %d has %d tokens, and the model reads at most %d; %s",
			e.unit, before+long.Index+1, long.Tokens, long.MaxTokens, advice)
		vectors, err = e.model.Embed(ctx, texts[:long.Index])
	}
	return vectors, cmp.Or(err, refusal)
}

func (e embedding) print(ctx context.Context, w io.Writer) error {
	buffer := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffer)
	return e.each(ctx, func(vectors [][]float32) error {
		for _, vector := range vectors {
			err := encoder.Encode(vector)
			if _, unwritable := errors.AsType[*json.UnsupportedValueError](err); unwritable {
				_ = buffer.Flush()
				return errors.New("the model gave a vector with NaN or infinity, which JSON cannot hold")
			}
		}
		return buffer.Flush() // which also returns any earlier failure to write
	})
}

func (e embedding) save(ctx context.Context, w io.Writer, path string) error {
	var values []float32
	err := e.each(ctx, func(vectors [][]float32) error {
		for _, vector := range vectors {
			values = append(values, vector...)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// No input at all is most often a failure earlier in the pipe.
	old, err := os.Stat(path)
	if len(values) == 0 && err == nil && old.Mode().IsRegular() {
		return fmt.Errorf("standard input is empty, so %s is left as it was", path)
	}
	return npy.Write(ctx, w, tenon.Wrap(values, len(values)/e.model.Width(), e.model.Width()))
}
