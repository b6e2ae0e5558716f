package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/models/bert"
)

func rerankCommand() *cobra.Command {
	return withLongTexts(&cobra.Command{
		Use:   "rerank MODEL QUERY [TEXT...]",
		Short: "Order texts by how well they suit a query",
		Long: "For each TEXT or, with none, each line of standard input, print a line of JSON:\n" +
			"{\"index\",\"score\"}. The best comes first, and indices count from 0.\n" + modelHelp,
		Example: "  tenon rerank cross-encoder/ms-marco-MiniLM-L6-v2 \"What do foxes eat?\" < passages.txt",
		Args:    textArgs("MODEL", "QUERY"),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			return rerank(cmd, args[0], args[1], args[2:])
		}),
	})
}

func rerank(cmd *cobra.Command, name, query string, texts []string) error {
	model, meter, err := loadEncoder(cmd, name)
	if err != nil {
		return err
	}
	groups := textJob(cmd, texts, meter, func(ctx context.Context, texts []string) ([]bert.Match, error) {
		return model.Rerank(ctx, query, texts)
	})
	var all []bert.Match
	err = groups.each(cmd.Context(), func(matches []bert.Match) error {
		for i := range matches {
			matches[i].Index += len(all)
		}
		all = append(all, matches...)
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortStableFunc(all, func(a, b bert.Match) int { return cmp.Compare(b.Score, a.Score) })
	return printLines(cmd.OutOrStdout(), all)
}
