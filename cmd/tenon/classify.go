package main

import (
	"github.com/spf13/cobra"
)

func classifyCommand() *cobra.Command {
	return withImageLabels(withLongTexts(&cobra.Command{
		Use:   "classify MODEL [INPUT...]",
		Short: "Label texts or images",
		Long: "For each INPUT or, with none, each line of standard input, print a line of JSON:\n" +
			"[{\"label\",\"score\"}], the best first.\n" + inputHelp + modelHelp,
		Example: "  tenon classify distilbert/distilbert-base-uncased-finetuned-sst-2-english \"A great film.\"\n" +
			"  tenon classify microsoft/resnet-50 photo.jpg\n" +
			"  tenon classify google/siglip-base-patch16-224 --label \"a cat\" --label \"a dog\" photo.jpg",
		Args: textArgs("MODEL"),
		RunE: action(func(cmd *cobra.Command, args []string) error { return classify(cmd, args[0], args[1:]) }),
	}))
}

func classify(cmd *cobra.Command, name string, inputs []string) error {
	model, meter, err := loadModel(cmd, name)
	if err != nil {
		return err
	}
	if model.Vision != nil {
		return classifyImages(cmd, model.Vision, inputs)
	}
	if err := refuseFlags(cmd, "texts", topFlag, labelFlag, templateFlag); err != nil {
		return err
	}
	if model.Classifier != nil {
		return textJob(cmd, inputs, meter, model.Classifier.Classify).print(cmd.Context(), cmd.OutOrStdout())
	}
	return textJob(cmd, inputs, meter, model.Text.Classify).print(cmd.Context(), cmd.OutOrStdout())
}
