package adminclient

import (
	"context"
	"strings"

	"github.com/trailgate/trailgate/internal/syntax"
)

// command is a row of the one table from which commands are read, and HELP and
// the reference page are written.
type command struct {
	name      string
	arguments string
	help      string
	// read checks the arguments, and does nothing else.
	read func(*syntax.Args) action
}

type action func(context.Context, *Client) error

func (c command) usage() string { return strings.TrimSpace(c.name + " " + c.arguments) }

var commands = []command{
	{"DBLOGIN", "SOURCEDB 'address'",
		"Names the database for the commands that follow.", readLogin},
	{"ADD TRANDATA", "schema.table [ALLCOLS]",
		"Makes the tables log what identifies a row: the key, or all columns if there is no key or ALLCOLS is given.", readAddTrandata},
	{"REGISTER EXTRACT", "group [PGPLUGINTYPE test_decoding | pgoutput | yboutput]",
		"Creates the group's replication slot: for test_decoding by default, or with a publication for the other two. From then on the source keeps its log for the group.", readRegister},
	{"UNREGISTER EXTRACT", "group [, FORCE]",
		"Drops the slot, and the publication if REGISTER made it. FORCE, for a source that is gone, only forgets them.", readUnregister},
	{"ADD EXTRACT", "group, TRANLOG, " + beginUsage,
		"Creates an Extract. With BEGIN NOW it starts at its slot; otherwise it skips what committed before that time, position or end of the log.", readAddExtract},
	{"ALTER EXTRACT", "group, " + beginUsage + " | NEWSOURCE",
		"Makes a stopped Extract skip ahead; BEGIN NOW is the same as EOF here. NEWSOURCE makes it go on, in the same trail, from a server that has taken its source's place.", readAlterExtract},
	{"ADD EXTTRAIL", "prefix, EXTRACT group [, MEGABYTES n]",
		"Gives an Extract a trail, which starts where the Extract is. A file is full at n megabytes: 500 by default, at most 2000.", readAddTrail},
	{"ADD REPLICAT", "group, EXTTRAIL prefix",
		"Creates a Replicat that reads the trail.", readAddReplicat},
	{"DELETE EXTRACT", "group",
		"Forgets an Extract and its checkpoint. Its slot, trail and parameter file stay.", readDeleteExtract},
	{"DELETE EXTTRAIL", "prefix",
		"Takes a trail from its Extract, for good. The files stay.", readDeleteTrail},
	{"DELETE REPLICAT", "group",
		"Forgets a Replicat. Its checkpoint in the target and its parameter file stay.", readDeleteReplicat},
	{"INFO ALL", "",
		"Shows each group's state and lag.", noArguments(infoAll)},
	{"HELP", "",
		"Lists the commands.", noArguments(help)},
	{"EXIT", "",
		"Ends the session.", noArguments(func(_ context.Context, c *Client) error { c.exited = true; return nil })},
}

func noArguments(run action) func(*syntax.Args) action {
	return func(*syntax.Args) action { return run }
}

func help(_ context.Context, c *Client) error {
	for _, command := range c.commands {
		c.printf("%s\n    %s\n", command.usage(), command.help)
	}
	return nil
}
