(* SPDX-License-Identifier: GPL-2.0-only *)
(* Fibers that are resumed by other callers than started them, grow, raise, and pass an effect on
   to an outer handler. The callers of each function whose name starts with "leaf" are fixed. *)
open Effect
open Effect.Deep

type _ Effect.t += Yield : unit Effect.t | Ask : int Effect.t

let[@inline always] mix x rounds =
  let x = ref x in
  for _ = 1 to rounds do x := (!x * 2862933555777941757) + 1 done;
  !x

let[@inline never] leaf_plain x = mix x 30
let[@inline never] leaf_inner x = mix x 31
let[@inline never] leaf_grown x = mix x 32
let[@inline never] leaf_handler x = mix x 33
let sum = ref 0
let ready : (unit, unit) continuation Queue.t = Queue.create ()
let[@inline never] yield () = perform Yield; incr sum

let[@inline never] plain rounds =
  for i = 1 to rounds do
    yield ();
    sum := !sum + leaf_plain i + try int_of_string "x" with Failure _ -> Hashtbl.hash i
  done

let[@inline never] rec grow depth =
  if depth = 0 then (yield (); leaf_grown !sum + 1) else grow (depth - 1) + 1

let[@inline never] inner () = yield (); leaf_inner (perform Ask) + 1

(* Its handler knows nothing of Yield. *)
let[@inline never] nested rounds =
  let effc (type a) (e : a Effect.t) =
    match e with
    | Ask -> Some (fun (k : (a, _) continuation) -> continue k (leaf_handler !sum))
    | _ -> None
  in
  for _ = 1 to rounds do sum := !sum + try_with inner () { effc } done

let[@inline never] spawn task =
  let effc (type a) (e : a Effect.t) =
    match e with
    | Yield -> Some (fun (k : (a, _) continuation) -> Queue.push k ready)
    | _ -> None
  in
  match_with task () { retc = ignore; exnc = ignore; effc };
  incr sum

let[@inline never] schedule () =
  let turns = ref 0 in
  while not (Queue.is_empty ready) do
    incr turns;
    if !turns land 63 = 0 then spawn (fun () -> sum := grow 100; raise Exit);
    continue (Queue.pop ready) ()
  done

let () =
  let rounds = int_of_string Sys.argv.(1) in
  for _ = 1 to 2 do spawn (fun () -> plain rounds; incr sum) done;
  (* No trace can tell this one from those two, since it never returns from where they all wait. *)
  if Array.length Sys.argv > 2 then spawn (fun () -> plain rounds; decr sum);
  spawn (fun () -> nested rounds; incr sum);
  schedule ();
  exit (Bool.to_int (!sum = 0))
