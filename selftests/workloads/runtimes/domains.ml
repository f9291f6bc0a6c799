(* SPDX-License-Identifier: GPL-2.0-only *)
(* Two domains run the same recursive generator, so their fibers wait in the same calls. *)
open Effect
open Effect.Deep

type _ Effect.t += Yield : int -> unit Effect.t

let rec walk depth =
  if depth = 0 then perform (Yield (Hashtbl.hash (string_of_int depth)))
  else begin
    walk (depth - 1);
    walk (depth - 1);
    ignore (Sys.opaque_identity depth)
  end

(* This outgrows a fiber's first stack. *)
let rec descend depth = if depth = 0 then 0 else 1 + descend (depth - 1)

let consume rounds () =
  let seen = Hashtbl.create 16 in
  let effc (type a) (event : a Effect.t) =
    match event with
    | Yield value ->
        Some
          (fun (fiber : (a, unit) continuation) ->
            Hashtbl.add seen (Hashtbl.length seen) (Printf.sprintf "%d" value);
            if Hashtbl.length seen mod 301 = 0 then discontinue fiber Exit else continue fiber ())
    | _ -> None
  in
  while Hashtbl.length seen < rounds do
    try try_with (fun () -> ignore (descend 300); walk 7) () { effc } with Exit -> Gc.minor ()
  done

let () =
  let rounds = int_of_string Sys.argv.(1) in
  let other = Domain.spawn (consume rounds) in
  consume rounds ();
  Domain.join other
