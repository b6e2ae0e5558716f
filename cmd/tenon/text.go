package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/bert"
)

const (
	longTextsFlag = "long-texts"
	modelHelp     = "MODEL is a folder, or a name on the Hugging Face Hub.\n" +
		"Put -- before a text that starts with a dash."
)

var longTexts = map[string]bert.LongTexts{"refuse": bert.Refuse, "truncate": bert.Truncate, "average": bert.Average}

// withLongTexts gives a subcommand the flag that loadModel reads.
func withLongTexts(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String(longTextsFlag, "refuse",
		"`WHAT` to do with a text that is too long for the model: refuse, truncate, or average its windows")
	return cmd
}

// textArgs checks a subcommand's flag for long texts, and that it has the arguments of these names.
func textArgs(required ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(required) {
			return fmt.Errorf("%s needs a %s", cmd.Name(), required[len(args)])
		}
		if flag := cmd.Flag(longTextsFlag); flag != nil {
			if _, known := longTexts[flag.Value.String()]; !known {
				return fmt.Errorf("--long-texts takes refuse, truncate or average, not %q", flag.Value)
			}
		}
		return nil
	}
}

// loadModel refuses a model that the subcommand is not for. An encoder of text reports its progress to the meter.
func loadModel(cmd *cobra.Command, name string) (*models.Model, *meter, error) {
	compile, err := deviceOptions(cmd)
	if err != nil {
		return nil, nil, err
	}
	opts := models.Options{Task: cmd.Name(), Progress: progressWriter(cmd), Compile: compile}
	if flag := cmd.Flag(longTextsFlag); flag != nil {
		opts.LongTexts = longTexts[flag.Value.String()]
	}
	model, err := loadAdapted(cmd, name, opts)
	if err != nil {
		return nil, nil, err
	}
	m := &meter{w: opts.Progress}
	if model.Text != nil {
		model.Text = model.Text.WithProgress(m.report)
	}
	return model, m, nil
}

// loadEncoder is loadModel for a subcommand that only encoders of text have.
func loadEncoder(cmd *cobra.Command, name string) (*bert.Model, *meter, error) {
	model, m, err := loadModel(cmd, name)
	if err != nil {
		return nil, nil, err
	}
	return model.Text, m, nil
}

// textJob is a job whose messages say which text was refused, and what to do about it.
func textJob[T any](
	cmd *cobra.Command, texts []string, m *meter, task func(context.Context, []string) ([]T, error),
) job[T] {
	return newJob(cmd, "text", texts, m, func(ctx context.Context, texts []string) ([]T, error) {
		if i := slices.IndexFunc(texts, func(text string) bool { return !utf8.ValidString(text) }); i >= 0 {
			return nil, &inputError{i, "is not UTF-8; convert it, as with iconv -f cp1252 -t utf-8"}
		}
		results, err := task(ctx, texts)
		if long, ok := errors.AsType[*bert.TooLongError](err); ok {
			const reason = "has %d tokens, and the model reads at most %d; use --long-texts truncate or average"
			return nil, &inputError{long.Index, fmt.Sprintf(reason, long.Tokens, long.MaxTokens)}
		}
		return results, err
	})
}
