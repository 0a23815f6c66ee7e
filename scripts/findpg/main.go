// Findpg prints the folder of the PostgreSQL server programs that the demo and
// the tests will use.
package main

import (
	"fmt"
	"os"

	"github.com/trailgate/trailgate/internal/pgserver"
)

func main() {
	dir, err := pgserver.Programs()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
