package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
)

const spanHelp = "Offsets count bytes, and a text may be of any length.\n" + modelHelp

func entitiesCommand() *cobra.Command {
	var hidden []string
	cmd := &cobra.Command{
		Use:   "entities MODEL [TEXT...]",
		Short: "Find the names of people, places and other things in texts",
		Long: "For each TEXT or, with none, each line of standard input, print a line of JSON:\n" +
			"[{\"label\",\"text\",\"start\",\"end\",\"score\"}]. " + spanHelp,
		Example: "  tenon entities dslim/bert-base-NER \"Ada Lovelace lived in London.\"\n" +
			"  tenon entities dslim/bert-base-NER --redact PER < letter.txt > redacted.txt",
		Args: textArgs("MODEL"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			model, meter, err := loadEncoder(cmd, args[0])
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("redact") {
				return redact(cmd, model, meter, hidden, args[1:])
			}
			return textJob(cmd, args[1:], meter, model.Entities).print(cmd.Context(), cmd.OutOrStdout())
		}),
	}
	cmd.Flags().StringSliceVar(&hidden, "redact", nil,
		"print each TEXT, or all of standard input, without the entities of these `LABELS`, as in PER,ORG")
	return cmd
}

func redact(cmd *cobra.Command, model *bert.Model, meter *meter, labels, texts []string) error {
	one := func(i int, r io.Reader, ending string) error {
		meter.startGroup("text", i, 1)
		redacted, err := model.Redact(cmd.Context(), r, labels...)
		meter.clear()
		if err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), redacted+ending)
		return err
	}
	if len(texts) == 0 {
		// The pipe lets an interrupt end the wait for input.
		r, w := io.Pipe()
		defer r.Close()
		defer context.AfterFunc(cmd.Context(), func() { r.Close() })()
		go func() {
			_, err := io.Copy(w, cmd.InOrStdin())
			w.CloseWithError(err)
		}()
		return one(0, r, "")
	}
	for i, text := range texts {
		if err := one(i, strings.NewReader(text), "\n"); err != nil {
			return fmt.Errorf("text %d: %w", i+1, err)
		}
	}
	return nil
}

func answerCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "answer MODEL QUESTION [CONTEXT]",
		Short: "Find the part of a text that answers a question",
		Long: "For CONTEXT or, with none, each line of standard input, print a line of JSON:\n" +
			"{\"text\",\"start\",\"end\",\"score\"}. " + spanHelp,
		Example: "  tenon answer distilbert/distilbert-base-cased-distilled-squad \"Where did Ada live?\" " +
			"\"Ada lived in London.\"",
		Args: cobra.MatchAll(textArgs("MODEL", "QUESTION"), cobra.MaximumNArgs(3)),
		RunE: action(func(cmd *cobra.Command, args []string) error { return answer(cmd, args[0], args[1], args[2:]) }),
	}
}

func answer(cmd *cobra.Command, name, question string, passages []string) error {
	model, meter, err := loadEncoder(cmd, name)
	if err != nil {
		return err
	}
	if !slices.Contains(model.Tasks(), "answer") {
		_, err := model.Answer(cmd.Context(), question, "") // which names the right subcommand
		return err
	}
	answers := textJob(cmd, passages, meter, func(ctx context.Context, passages []string) ([]bert.Answer, error) {
		var answers []bert.Answer
		for i, passage := range passages {
			report := func(done, total int) { meter.report(i*total+done, len(passages)*total) }
			answer, err := model.WithProgress(report).Answer(ctx, question, passage)
			if errors.Is(err, tenon.ErrValue) {
				return nil, &inputError{i, "gets no answer: " + err.Error()}
			}
			if err != nil {
				return nil, err
			}
			answers = append(answers, answer)
		}
		return answers, nil
	})
	return answers.print(cmd.Context(), cmd.OutOrStdout())
}
