package main

import (
	"github.com/spf13/cobra"
)

func classifyCommand() *cobra.Command {
	return withLongTexts(&cobra.Command{
		Use:   "classify MODEL [TEXT...]",
		Short: "Label texts",
		Long: "For each TEXT or, with none, each line of standard input, print a line of JSON:\n" +
			"[{\"label\",\"score\"}], the best first.\n" + modelHelp,
		Example: "  tenon classify distilbert/distilbert-base-uncased-finetuned-sst-2-english \"A great film.\"",
		Args:    textArgs("MODEL"),
		RunE:    action(func(cmd *cobra.Command, args []string) error { return classifyTexts(cmd, args[0], args[1:]) }),
	})
}

func classifyTexts(cmd *cobra.Command, name string, texts []string) error {
	model, meter, err := loadEncoder(cmd, name)
	if err != nil {
		return err
	}
	return textJob(cmd, texts, meter, model.Classify).print(cmd.Context(), cmd.OutOrStdout())
}
