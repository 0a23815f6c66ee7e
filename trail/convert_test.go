package trail

import ("os";"testing";"path/filepath")

func TestConvert(t *testing.T) {
	for _, prefix := range []string{"fx", "tk"} {
		files := At("testdata/v1/" + prefix)
		seqs, _ := files.List()
		moved := map[int64]int64{0: 0}
		for _, seq := range seqs {
			h, err := files.readHeader(seq, "")
			must(t, err)
			old, _ := os.ReadFile(files.Path(seq))
			at := h.size
			end, ok := moved[h.PreviousEnd]
			if !ok { t.Fatal("end") }
			h.PreviousEnd = end
			out, err := h.encode()
			must(t, err)
			moved = map[int64]int64{0: 0}
			for {
				moved[at] = int64(len(out))
				r := old[at:]
				if len(r) < 60 { out = append(out, r...); break }
				b := block{kind: blockKind(r[4]), flags: blockFlags(r[5]), stored: order.Uint32(r[8:]), raw: order.Uint32(r[12:]), offset: int64(len(out)), synced: moved[int64(order.Uint64(r[24:]))],
					progress: progress{last: CommitID{Epoch: order.Uint32(r[32:]), LSN: order.Uint64(r[36:])}, latest: int64(order.Uint64(r[44:]))}, crc: order.Uint32(r[52:])}
				out = b.appendHeader(out, h.salt())
				if len(r) < 60+int(b.stored) { out = append(out, r[60:]...); break }
				out = append(out, r[60:60+b.stored]...)
				at += 60 + int64(b.stored)
			}
			must(t, os.WriteFile(filepath.Join("/tmp/newfx", filepath.Base(files.Path(seq))), out, 0o644))
		}
	}
}
