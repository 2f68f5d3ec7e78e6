//! Finding the lines that one call removed and another put back, which are no change.

use super::sparse::Piece;

/// The most pairs of lines to compare in one run. A longer run keeps only its equal ends, and is right all the same.
const MOST_PAIRS: usize = 1 << 20;

type Lines = Vec<Vec<u8>>;

/// Also puts the removed lines of each run before its added ones.
pub(crate) fn tidy(pieces: Vec<Piece>) -> Vec<Piece> {
    let (mut tidied, mut removed, mut added) = (Vec::new(), Vec::new(), Vec::new());
    for piece in pieces {
        match piece {
            Piece::Removed(line) => removed.push(line),
            Piece::Added(line) => added.push(line),
            unchanged => {
                push_run(std::mem::take(&mut removed), std::mem::take(&mut added), &mut tidied);
                tidied.push(unchanged);
            }
        }
    }
    push_run(removed, added, &mut tidied);
    tidied
}

fn push_run(mut removed: Lines, mut added: Lines, out: &mut Vec<Piece>) {
    let head = removed.iter().zip(&added).take_while(|(old, new)| old == new).count();
    out.extend(removed.drain(..head).map(Piece::Kept));
    added.drain(..head);
    let tail = removed.iter().rev().zip(added.iter().rev()).take_while(|(old, new)| old == new).count();
    added.truncate(added.len() - tail);
    let tail = removed.split_off(removed.len() - tail);

    let gaps = gaps_before_common_lines(&removed, &added);
    let (mut removed, mut added) = (removed.into_iter(), added.into_iter());
    for gap in gaps {
        out.extend(removed.by_ref().take(gap.removed).map(Piece::Removed));
        out.extend(added.by_ref().take(gap.added).map(Piece::Added));
        out.extend(removed.next().and(added.next()).map(Piece::Kept));
    }
    out.extend(removed.map(Piece::Removed).chain(added.map(Piece::Added)));
    out.extend(tail.into_iter().map(Piece::Kept));
}

#[derive(Default)]
struct Gap {
    removed: usize,
    added: usize,
}

/// One gap for each line of a longest common subsequence.
fn gaps_before_common_lines(old: &Lines, new: &Lines) -> Vec<Gap> {
    if !(1..=MOST_PAIRS).contains(&old.len().saturating_mul(new.len())) {
        return Vec::new();
    }
    // `common[i][j]` is how many lines `old[i..]` and `new[j..]` have in common.
    let mut common = vec![vec![0_u16; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            common[i][j] =
                if old[i] == new[j] { common[i + 1][j + 1] + 1 } else { common[i + 1][j].max(common[i][j + 1]) };
        }
    }
    let (mut gaps, mut gap) = (Vec::new(), Gap::default());
    let (mut i, mut j) = (0, 0);
    while common[i][j] > 0 {
        if old[i] == new[j] {
            gaps.push(std::mem::take(&mut gap));
            (i, j) = (i + 1, j + 1);
        } else if common[i + 1][j] >= common[i][j + 1] {
            gap.removed += 1;
            i += 1;
        } else {
            gap.added += 1;
            j += 1;
        }
    }
    gaps
}
