package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/lora"
)

const adapterFlag = "adapter"

// withAdapter gives a subcommand the flag that loadAdapted reads.
func withAdapter(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String(adapterFlag, "", "apply the LoRA `ADAPTER` in a folder or on the Hub")
	return cmd
}

func loadAdapted(cmd *cobra.Command, name string, opts models.Options) (_ *models.Model, err error) {
	if flag := cmd.Flag(adapterFlag); flag.Changed {
		if flag.Value.String() == "" {
			return nil, errors.New("--adapter is empty")
		}
		opts.Adapter, err = lora.Load(cmd.Context(), flag.Value.String(), lora.Options{Progress: opts.Progress})
		if err != nil {
			return nil, err
		}
	}
	return models.Load(cmd.Context(), name, opts)
}

func mergeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "merge MODEL ADAPTER FOLDER",
		Short:   "Write a model with a LoRA adapter added into its weights",
		Long:    "Write a model with a LoRA adapter added into its weights, as a new FOLDER that transformers loads too.",
		Example: "  tenon merge HuggingFaceTB/SmolLM2-135M-Instruct adapter tuned",
		Args:    cobra.MatchAll(textArgs("MODEL", "LoRA ADAPTER", "FOLDER"), cobra.MaximumNArgs(3)),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			progress := progressWriter(cmd)
			adapter, err := lora.Load(cmd.Context(), args[1], lora.Options{Progress: progress})
			if err != nil {
				return err
			}
			return models.Merge(cmd.Context(), args[0], adapter, args[2], models.MergeOptions{Progress: progress})
		}),
	}
}
