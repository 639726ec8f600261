-- Sends each contour on to radscore, which then fetches the images that it needs.
function OnStoredInstance(instance, tags)
  if tags.Modality == 'SEG' or tags.Modality == 'RTSTRUCT' then
    SendToModality(instance, 'radscore')
  end
end
