package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
)

const spanHelp = "Offsets count bytes, and a text may be of any length.\n" + modelHelp

func entitiesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "entities MODEL [TEXT...]",
		Short: "Find the names of people, places and other things in texts",
		Long: "For each TEXT or, with none, each line of standard input, print a line of JSON:\n" +
			"[{\"label\",\"text\",\"start\",\"end\",\"score\"}]. " + spanHelp,
		Example: "  tenon entities dslim/bert-base-NER \"Ada Lovelace lived in London.\"",
		Args:    textArgs("MODEL"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			model, meter, err := loadEncoder(cmd, args[0])
			if err != nil {
				return err
			}
			return textJob(cmd, args[1:], meter, model.Entities).print(cmd.Context(), cmd.OutOrStdout())
		}),
	}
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
