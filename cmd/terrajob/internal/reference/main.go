// Command reference prints the CLI's reference page.
package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/terrajob/terrajob/cmd/terrajob/internal/cli"
)

func main() {
	root := cli.Command("")
	fmt.Printf("# CLI reference\n\n<!-- Written by \"make generate\". "+
		"-->\n\n%s\n\nEvery command takes these:\n\n```text\n%s```\n", root.Long, root.PersistentFlags().FlagUsages())
	describe(root)
}

func describe(parent *cobra.Command) {
	for _, command := range parent.Commands() {
		if command.HasSubCommands() {
			describe(command)
			continue
		}
		fmt.Printf("\n## %s\n\n%s\n\n```text\n%s\n%s```\n", command.CommandPath(),
			cmp.Or(command.Long, command.Short+"."), command.UseLine(), command.LocalFlags().FlagUsages())
	}
}
