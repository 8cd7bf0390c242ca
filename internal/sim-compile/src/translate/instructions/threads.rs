//! What a thread knows of its place, and the instructions at which threads meet.

use crate::translate::operation::Operation;
use cuda_ptx::Type::{self, Pred, U32};

/// C++ for a special register.
pub(in crate::translate) fn special_register(name: &str) -> Option<String> {
    if let Some((vector, axis @ ("x" | "y" | "z"))) = name.split_once('.') {
        let cluster = format!("cudaSimClusterShape().{axis}");
        return Some(match vector {
            "%tid" | "%ntid" | "%ctaid" | "%nctaid" => format!("in.{}", &name[1..]),
            "%clusterid" => format!("in.ctaid.{axis} / {cluster}"),
            "%nclusterid" => format!("in.nctaid.{axis} / {cluster}"),
            "%cluster_ctaid" => format!("in.ctaid.{axis} % {cluster}"),
            "%cluster_nctaid" => cluster,
            _ => return None,
        });
    }
    let value = match name {
        "WARP_SZ" => "32",
        "%laneid" => "lane(in)",
        "%warpid" => "thread_rank(in) / 32",
        "%nwarpid" => "64",
        "%lanemask_eq" => "1u << lane(in)",
        "%lanemask_lt" => "low_bits(lane(in))",
        "%lanemask_le" => "low_bits(lane(in) + 1)",
        "%lanemask_gt" => "~low_bits(lane(in) + 1)",
        "%lanemask_ge" => "~low_bits(lane(in))",
        "%cluster_ctarank" => "cluster_rank(in)",
        "%cluster_nctarank" => "cluster_blocks()",
        "%is_explicit_cluster" => "cluster_blocks() > 1",
        "%smid" => "cudaSimProcessor()",
        "%nsmid" => "cudaSimProcessors()",
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => "cudaSimClock()",
        "%clock_hi" | "%globaltimer_hi" => "cudaSimClock() >> 32",
        "%dynamic_smem_size" => "cudaSimDynamicSharedSize()",
        // Cooperative groups find the driver's memory through these three.
        "%envreg1" => "cudaSimGridWorkspace() >> 32",
        "%envreg2" => "cudaSimGridWorkspace()",
        "%reserved_smem_offset_1" => "cudaSimReservedShared()",
        _ => return None,
    };
    Some(value.into())
}

pub(super) fn barrier(op: &mut Operation) -> Option<String> {
    let line = op.line;
    op.ignore(&["cta", "aligned"]);
    if op.has("warp") && op.has("sync") {
        return Some(format!("cudaSimWarp(Collective::sync, {}, 0, 0, {line});", op.read(0, U32)?));
    }
    if op.has("cluster") {
        op.ignore(&["release", "relaxed", "acquire"]);
        // The blocks meet at the wait, which comes after every arrival.
        let waits = op.one_of(&["arrive", "wait"])? == "wait";
        return Some(if waits { format!("cudaSimBarrier(Scope::cluster, false, {line});") } else { String::new() });
    }
    let verb = op.one_of(&["sync", "arrive", "red"])?;
    let reduction =
        if verb == "red" { op.one_of(&["u32", "pred"]).and(op.one_of(&["popc", "and", "or"])) } else { None };
    let first = usize::from(verb == "red");
    let vote = if verb == "red" { op.read(op.operands.len().checked_sub(1)?, Pred)? } else { "false".into() };
    let tally = if op.operands.len() == 2 * first + 2 {
        let (number, threads) = (op.read(first, U32)?, op.read(first + 1, U32)?);
        format!("cudaSimPartialBarrier({number}, {threads}, {vote}, {}, {line})", verb != "arrive")
    } else {
        Some(format!("cudaSimBarrier(Scope::block, {vote}, {line})")).filter(|_| verb != "arrive")?
    };
    let store = match reduction {
        Some("popc") => op.write("tally.votes")?,
        Some("and") => op.write("tally.votes == tally.threads")?,
        Some(_) => op.write("tally.votes != 0")?,
        None => Some(String::new()).filter(|_| verb != "red")?,
    };
    Some(format!("Tally tally = {tally}; {store}"))
}

pub(super) fn warp(op: &mut Operation) -> Option<String> {
    let (line, ty) = (op.line, op.ty().unwrap_or(Type::B32));
    if op.opcode == "activemask" {
        // The runtime groups lanes by the line that they call from, and one line of source may have two branches.
        op.body.serial += 1;
        return op.write(&format!("cudaSimActiveMask(Line{{file, {}}})", op.body.serial));
    }
    op.one_of(&["sync"])?;
    match op.opcode {
        "shfl" => {
            let (mode, inputs) = (op.one_of(&["up", "down", "bfly", "idx"])?, op.inputs([U32; 4])?.join(", "));
            let value = format!("shuffle<Shuffle::{mode}>(lane(in), {inputs}, is_in_range, {line})");
            Some(format!("bool is_in_range; {}", op.write_pair(&value, "is_in_range")?))
        }
        "vote" => {
            let [vote, mask] = op.inputs([Pred, U32])?;
            let (yes, no) = (format!("ballot({mask}, {vote}, {line})"), format!("ballot({mask}, !{vote}, {line})"));
            let value = match op.one_of(&["all", "any", "uni", "ballot"])? {
                "all" => format!("!{no}"),
                "uni" => format!("!{yes} || !{no}"),
                _ => yes,
            };
            op.write(&value)
        }
        "match" => {
            let [value, mask] = op.inputs([ty, U32])?;
            let same = format!("u32(cudaSimWarp(Collective::match, {mask}, {value}, 0, {line}))");
            if op.one_of(&["any", "all"])? == "any" {
                return op.write(&same);
            }
            let stores = op.write_pair("same == present ? same : 0", "same == present")?;
            Some(format!("u32 same = {same}, present = ballot({mask}, true, {line}); {stores}"))
        }
        "redux" => {
            let how = op.take(|name| match name {
                "add" | "min" | "max" => Some(name),
                "and" => Some("all_bits"),
                "or" => Some("any_bits"),
                "xor" => Some("odd_bits"),
                _ => None,
            })?;
            let [value, mask] = op.inputs([ty, U32]).filter(|_| ty.is_integer())?;
            op.write(&format!("cudaSimWarp(Collective::{how}, {mask}, s64({value}), 0, {line})"))
        }
        _ => {
            let [mask] = op.inputs([U32])?;
            op.write_pair(&format!("u32(__builtin_ctz(ballot({mask}, true, {line})))"), "first == lane(in)")
        }
    }
}
