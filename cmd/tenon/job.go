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
	"slices"

	"github.com/spf13/cobra"
)

// A job gives a result for each of a subcommand's inputs: its arguments, or else the lines of standard input.
type job[T any] struct {
	work   func(ctx context.Context, inputs []string) ([]T, error)
	groups iter.Seq2[[]string, error]
	unit   string // what messages call an input
	meter  *meter
}

// An inputError refuses one of the inputs that a job's work was given.
type inputError struct {
	index  int
	reason string // follows the input's name, as in "line 3 is not UTF-8"
}

func (e *inputError) Error() string { return fmt.Sprintf("input %d %s", e.index+1, e.reason) }

// newJob takes what to call an argument, such as "text".
func newJob[T any](
	cmd *cobra.Command, unit string, args []string, m *meter, work func(context.Context, []string) ([]T, error),
) job[T] {
	if len(args) > 0 {
		return job[T]{work, func(yield func([]string, error) bool) { yield(args, nil) }, unit, m}
	}
	return job[T]{work, linesOf(cmd, unit), "line", m}
}

// linesOf reads standard input only once its lines are asked for.
func linesOf(cmd *cobra.Command, unit string) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		if w := progressWriter(cmd); w != nil && isTerminal(cmd.InOrStdin()) {
			fmt.Fprintf(w, "Type one %s a line.\n", unit)
		}
		lineGroups(cmd.Context(), cmd.InOrStdin())(yield)
	}
}

// each gives use the results of each group of inputs, in order.
func (j job[T]) each(ctx context.Context, use func([]T) error) error {
	// A model of the wrong kind says so before any input comes.
	if _, err := j.work(ctx, nil); err != nil {
		return err
	}
	defer j.meter.clear()
	done := 0
	for inputs, err := range j.groups {
		if err != nil {
			return err
		}
		j.meter.startGroup(j.unit, done, len(inputs))
		results, refusal := j.doGroup(ctx, inputs, done)
		j.meter.clear()
		if err := cmp.Or(use(results), refusal); err != nil {
			return err
		}
		done += len(inputs)
	}
	return nil
}

// doGroup takes inputs that follow so many others. If one is refused, it still returns the results before that.
func (j job[T]) doGroup(ctx context.Context, inputs []string, before int) ([]T, error) {
	results, err := j.work(ctx, inputs)
	refused, ok := errors.AsType[*inputError](err)
	if !ok {
		return results, err
	}
	results, err = j.doGroup(ctx, slices.Clip(inputs[:refused.index]), before)
	return results, cmp.Or(err, fmt.Errorf("%s %d %s", j.unit, before+refused.index+1, refused.reason))
}

// print writes each result as a line of JSON.
func (j job[T]) print(ctx context.Context, w io.Writer) error {
	return j.each(ctx, func(results []T) error { return printLines(w, results) })
}

func printLines[T any](w io.Writer, results []T) error {
	buffer := bufio.NewWriter(w)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	for _, result := range results {
		err := encoder.Encode(result)
		if _, unwritable := errors.AsType[*json.UnsupportedValueError](err); unwritable {
			_ = buffer.Flush()
			return errors.New("the model gave a result with NaN or infinity, which JSON cannot hold")
		}
	}
	return buffer.Flush() // which also returns any earlier failure to write
}
